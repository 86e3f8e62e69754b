"""The parameters of `signal-recovery`."""

from pydantic import Field, model_validator

from graphpert.engine.params import Params
from graphpert.graph.read import PROBABILITY
from graphpert.perturbation.signals.bands import Uncertain, read_uncertain
from graphpert.perturbation.signals.estimators import BANDWIDTH, DRAWS
from graphpert.perturbation.signals.trials import Setting
from graphpert.studies.graphs import GraphSource, check_column, graph_of
from graphpert.studies.inputs import GraphFile, NodeFile


class SignalParams(Params):
    graph: GraphSource = Field(description="A file, or a random model that each replicate draws anew")
    probability: float | str = Field(
        description="The probability that each circuit fails, or the name of the file's column that holds it"
    )
    bandwidth: int = Field(BANDWIDTH, ge=1, description="K: a smooth signal lies in the K lowest frequencies")
    clusters: int = Field(2, ge=2, description="The number of clusters")
    draws: int = Field(DRAWS, ge=1, description="The failure draws that the robust estimators are fitted to")
    noise: float = Field(
        Setting.noise, ge=0, description="In simulated trials, the noise's variance over the signal's"
    )
    sampled: float = Field(Setting.sampled, ge=0, le=1, description="In trials, the share of nodes observed")
    persistence: float = Field(
        Setting.persistence, ge=0, le=1, description="In trials, the correlation from one time to the next"
    )
    steps: int = Field(Setting.steps, ge=1, description="The times in each trial, each with new failures")
    signals: NodeFile | None = Field(
        None, description="A table of signals to recover, track and filter; empty cells are missing samples"
    )
    deleted: GraphFile | None = Field(
        None, description="The edges whose deletion the spectrum shows; by default one draw of failures"
    )
    positions: NodeFile | None = Field(None, description="The nodes' positions, for the figures")

    reduce_only = frozenset({"signals", "deleted", "positions"})

    @model_validator(mode="after")
    def _check_probability(self) -> "SignalParams":
        check_column(self.graph, "probability", self.probability)
        return self

    @property
    def setting(self) -> Setting:
        return Setting(self.noise, self.sampled, self.persistence, self.steps)


def network_of(source: GraphSource, probability: float | str, seed: int, draw: int = 0) -> Uncertain:
    """The file's graph or the model's `draw`, with its probabilities of failure."""
    if isinstance(source, GraphFile) and isinstance(probability, str):
        return read_uncertain(source.load(columns={PROBABILITY: probability}), probability, seed)
    return read_uncertain(graph_of(source, seed, draw), probability, seed, draw)
