# lazy_loader reads only relative imports.
# ruff: noqa: TID251
from .aggregator import Aggregator as Aggregator
from .conversions import consensus_from_docs as consensus_from_docs
from .conversions import corpus_from_docs as corpus_from_docs
from .conversions import to_docs as to_docs
from .lookup import ConsensusLookup as ConsensusLookup
from .placement import Placement as Placement
from .training import CrowdCorpus as CrowdCorpus
