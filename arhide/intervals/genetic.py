"""The genetic miner of Sathiyapriya and Sudha Sadasivam, for templates of any size.

A chromosome is a rule, and each of its genes is the (start, stop) of one interval. A population
is an array of the shape (chromosome_count, gene_count, 2).
"""

import itertools
import math

import numpy as np
from numpy.random import Generator

from arhide.intervals.options import IntervalOptions
from arhide.intervals.space import BinnedAxis, RuleSpace
from arhide.intervals.table import Floats, Integers

MAX_GENERATIONS = 2000

_MAX_K_MEANS_ITERATIONS = 30
_COVERAGE_PENALTY = 4.0  # exceeds any fitness that a rule can gain by violating min_coverage
_SELECTION_FRACTION = 0.25  # of the highest score, which a parent must reach
_ENDPOINT_MUTATION_PROBABILITY = 0.6  # for each endpoint; a mutation moves one or both


def evolve_box(space: RuleSpace, options: IntervalOptions, rng: Generator) -> Integers:
    """Return the best chromosome of the last generation, which need not be a live rule."""
    population = _build_initial_population(space, options, rng)
    scores = _score_population(population, space)
    stall_count = 0
    for _ in range(MAX_GENERATIONS):
        best_score = scores.max()
        children = _cross_parents(_select_parents(population, scores), options, rng)
        _mutate_genes(children, space.axes, options.mutation, rng)
        population, scores = _select_survivors(
            np.concatenate([population, children]),
            np.concatenate([scores, _score_population(children, space)]),
            space.axes,
            options.population,
        )
        stall_count = 0 if scores[0] > best_score else stall_count + 1
        if stall_count == options.patience:
            break
    return population[0]


def _score_population(population: Integers, space: RuleSpace) -> Floats:
    """Return each chromosome's fitness, less a penalty that grows with its support deficit."""
    spans = [(start, stop) for start, stop in population.transpose(1, 2, 0)]
    support = space.count_support(spans)
    min_support = space.criteria.compute_min_support(space.table.row_count)
    penalty = (support < min_support) * (2 - support / min_support) * _COVERAGE_PENALTY
    return space.compute_fitness(spans, support) - penalty


def find_clusters(axis: BinnedAxis, cluster_count: int) -> list[tuple[int, int]]:
    """Return the bin ranges that k-means finds, or the most frequent labels of a text column."""
    bin_sizes = np.diff(axis.cumulative_counts)
    if axis.column.is_text:
        labels = np.argsort(-bin_sizes, kind="stable")[:cluster_count].tolist()
        return [(label, label + 1) for label in labels]
    bin_centers = axis.bin_minima / 2 + axis.bin_maxima / 2
    prefix_sums = np.append(0, np.cumsum(bin_centers * bin_sizes))
    edges = np.arange(cluster_count + 1) * axis.bin_count // cluster_count
    for _ in range(_MAX_K_MEANS_ITERATIONS):
        edges = np.unique(edges)
        sizes = np.diff(axis.cumulative_counts[edges])
        centroids = np.diff(prefix_sums[edges])[sizes > 0] / sizes[sizes > 0]
        inner_edges = np.searchsorted(bin_centers, centroids[1:] / 2 + centroids[:-1] / 2)
        previous_edges, edges = edges, np.concatenate([[0], inner_edges, [axis.bin_count]])
        if np.array_equal(previous_edges, edges):
            break
    return list(itertools.pairwise(np.unique(edges).tolist()))


def _build_initial_population(
    space: RuleSpace, options: IntervalOptions, rng: Generator
) -> Integers:
    """Return the Cartesian product of the columns' clusters, or a sample if it is too large."""
    clusters_by_axis = [find_clusters(axis, options.clusters) for axis in space.axes]
    if math.prod(map(len, clusters_by_axis)) <= options.population:
        return np.array(list(itertools.product(*clusters_by_axis)))
    genes = [rng.choice(clusters, options.population) for clusters in clusters_by_axis]
    return np.stack(genes, axis=1)


def _select_parents(population: Integers, scores: Floats) -> Integers:
    """Return the chromosomes with high scores, after a shift that makes all scores non-negative."""
    shifted_scores = scores - min(scores.min(), 0)
    return population[shifted_scores >= shifted_scores.max() * _SELECTION_FRACTION]


def _cross_parents(parents: Integers, options: IntervalOptions, rng: Generator) -> Integers:
    """Return a new generation, made by single-point crossover between genes."""
    child_count, gene_count = options.population, parents.shape[1]
    first, second = parents[rng.integers(len(parents), size=(2, child_count))]
    is_crossed = rng.random(child_count) < options.crossover
    crossover_points = np.where(is_crossed, rng.integers(1, gene_count, child_count), gene_count)
    return np.where((np.arange(gene_count) < crossover_points[:, None])[:, :, None], first, second)


def _mutate_genes(
    children: Integers, axes: list[BinnedAxis], probability: float, rng: Generator
) -> None:
    """Widen, narrow or shift each gene in place, with the given `probability`.

    The step size is the cube of a uniform variate, so small and large steps both occur.
    """
    bin_counts = np.array([axis.bin_count for axis in axes])
    is_text = np.array([axis.column.is_text for axis in axes])
    mutation_draw, endpoint_draw, size_draw, sign_draw = rng.random((4, *children.shape[:2]))
    step = np.ceil(bin_counts * size_draw * size_draw * size_draw).astype(np.int64)
    step *= np.where(sign_draw < 0.5, -1, 1) * (mutation_draw < probability)
    moves_start = (endpoint_draw < _ENDPOINT_MUTATION_PROBABILITY) | is_text
    moves_stop = endpoint_draw > 1 - _ENDPOINT_MUTATION_PROBABILITY
    start = np.clip(children[..., 0] + step * moves_start, 0, bin_counts - 1)
    stop = np.clip(children[..., 1] + step * moves_stop, start + 1, bin_counts)
    children[..., 0], children[..., 1] = start, np.where(is_text, start + 1, stop)


def _select_survivors(
    population: Integers, scores: Floats, axes: list[BinnedAxis], survivor_count: int
) -> tuple[Integers, Floats]:
    """Return the fittest chromosomes with their scores, in descending order of score.

    For diversity, duplicate scores are dropped, and niches are sampled round-robin. A rule's niche
    records which half of its column each interval lies in, because a rule on low values often
    competes with one on high values.
    """
    unique_indices = np.unique(-scores, return_index=True)[1]
    niches = np.zeros(len(unique_indices), np.int64)
    for axis, gene in zip(axes, population[unique_indices].transpose(1, 0, 2), strict=True):
        is_upper_half = axis.cumulative_counts[gene].sum(axis=1) > axis.cumulative_counts[-1]
        niches = 2 * niches + is_upper_half
    by_niche = np.argsort(niches, kind="stable")
    rank_in_niche = np.arange(len(niches)) - np.searchsorted(niches[by_niche], niches[by_niche])
    selected = by_niche[np.lexsort((by_niche, rank_in_niche))[:survivor_count]]
    survivors = unique_indices[np.sort(selected)]
    return population[survivors], scores[survivors]
