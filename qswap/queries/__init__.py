"""Statistical queries, with which Clifford distributions are hard to learn."""

from qswap.queries import bounds
from qswap.queries.learning import QueryResult, decide, learn
from qswap.queries.oracles import QueryOracle, SampleOracle

__all__ = ["QueryOracle", "QueryResult", "SampleOracle", "bounds", "decide", "learn"]
