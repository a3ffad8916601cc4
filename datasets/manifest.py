"""The public data that the tests and benchmarks use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dataset:
    name: str
    url: str
    credit: str
    terms: str
    sha256: str
    lf_sha256: str = ""  # of a copy with LF line ends, where the publisher's has CRLF


_FIMI = "https://fimi.uantwerpen.be/data"
_SPMF = "https://www.philippe-fournier-viger.com/spmf/publicdatasets"
_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_BMS_CREDIT = "Blue Martini Software, KDD Cup 2000; Kohavi, Brodley, Frasca, Mason and Zheng (2000)"
_BMS_TERMS = "No formal licence known; Blue Martini asks to be acknowledged"
_WINE_CREDIT = "Cortez, Cerdeira, Almeida, Matos and Reis (2009); doi:10.24432/C56S3T"

MANIFEST = (
    Dataset(
        "mushroom.dat",
        f"{_FIMI}/mushroom.dat",
        credit="UCI Mushroom (Schlimmer 1987), prepared by Roberto Bayardo; FIMI repository",
        terms="The UCI original is CC BY 4.0",
        sha256="6cf94bc482712c3936f0b40c921381ab2b776c3d9941880fecac4d83ca5cbeb5",
    ),
    Dataset(
        "chess.dat",
        f"{_FIMI}/chess.dat",
        credit="UCI Chess (Shapiro), prepared by Roberto Bayardo; FIMI repository",
        terms="The UCI original is CC BY 4.0",
        sha256="a12ea887df58a396709430af5bf0a9a32d1f6eba8e7c13dd41f28b98572c5db2",
    ),
    Dataset(
        "retail.dat",
        f"{_FIMI}/retail.dat",
        credit="Brijs, Swinnen, Vanhoof and Wets (KDD 1999); FIMI repository",
        terms="Any use, with acknowledgement and a copy of the work sent to Tom Brijs",
        sha256="d967431ba522e32f0fbb243f2ee113ecd4cb374cb0234c1b0858dae1d499a055",
    ),
    Dataset(
        "bms1.dat",
        f"{_SPMF}/BMS1_itemset_mining.txt",
        credit=_BMS_CREDIT,
        terms=_BMS_TERMS,
        sha256="0c3b7eb77e76f94b69121d9967d896ac6ab09c369683f445bfb16869be66bfd3",
        lf_sha256="ea5189346c5f719204508c0ba3cd53a34d01181f2aebbcf65ff4ef57acaadea2",
    ),
    Dataset(
        "bms2.dat",
        f"{_SPMF}/BMS2_itemset_mining.txt",
        credit=_BMS_CREDIT,
        terms=_BMS_TERMS,
        sha256="2db615608ca4d580ab01c5c435dba384d56154bcf39c8b73bfc97a454b5d9dbb",
        lf_sha256="4cd78d2d07a0ae3ee4b471b19260c1a2d5252301657d7e9dd33335e4c10f39df",
    ),
    Dataset(
        "T10I4D100K.dat",
        f"{_FIMI}/T10I4D100K.dat",
        credit="IBM Almaden Quest generator (Agrawal and Srikant 1994); FIMI repository",
        terms="None known",
        sha256="464d7b87aa7fdc0dc432ddad0493515569b2968b0f229ce39399c454a8c62e0c",
    ),
    Dataset(
        "breast-cancer-wisconsin.data",
        f"{_UCI}/breast-cancer-wisconsin/breast-cancer-wisconsin.data",
        credit="W. H. Wolberg, University of Wisconsin Hospitals; doi:10.24432/C5HP4Z",
        terms="CC BY 4.0",
        sha256="402c585309c399237740f635ef9919dc512cca12cbeb20de5e563a4593f22b64",
    ),
    Dataset(
        "winequality-red.csv",
        f"{_UCI}/wine-quality/winequality-red.csv",
        credit=_WINE_CREDIT,
        terms="CC BY 4.0",
        sha256="4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e",
    ),
    Dataset(
        "winequality-white.csv",
        f"{_UCI}/wine-quality/winequality-white.csv",
        credit=_WINE_CREDIT,
        terms="CC BY 4.0",
        sha256="76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836",
    ),
    Dataset(
        "groceries.csv",
        "https://raw.githubusercontent.com/stedy/Machine-Learning-with-R-datasets/master/groceries.csv",
        credit="Hahsler, Hornik and Reutterer (2006); an export of Groceries in R's arules",
        terms="arules is GPL-3; cite the paper",
        sha256="ff1be892fd6b9b57d1a7bc50de067798963dda607619645988b21789bf23ae3b",
    ),
)
