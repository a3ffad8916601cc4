import subprocess
import sys

from click.testing import CliRunner

from arhide.api.generate import generate
from arhide.cli.main import cli


def test_defaults_match_api(tmp_path):
    generate(tmp_path / "api.dat")
    result = CliRunner().invoke(cli, ["generate"])
    assert result.stdout_bytes == (tmp_path / "api.dat").read_bytes()
    assert (result.exit_code, result.stderr) == (0, "")


def test_every_option_reaches_the_generator(tmp_path):
    generate(tmp_path / "api.dat", 50, items=90, length=5, patterns=30, pattern_length=2, seed=8)
    options = "-n 50 --items 90 --length 5 --patterns 30 --pattern-length 2 --seed 8"
    CliRunner().invoke(cli, ["generate", *options.split(), "-o", str(tmp_path / "cli.dat")])
    assert (tmp_path / "cli.dat").read_bytes() == (tmp_path / "api.dat").read_bytes()


def test_bad_usage_exits_with_2():
    result = CliRunner().invoke(cli, ["generate", "--items", "3"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Raise --items" in result.stderr


def test_output_is_streamed_until_pipe_closes():
    endless = [sys.executable, "-m", "arhide", "generate", "-n", str(10**12)]
    with subprocess.Popen(endless, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().split()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
