from .chatter.cliques import clique_counts as clique_counts
from .chatter.observed import chatter_test as chatter_test
from .diffusion.clusterer import LocalClusterer as LocalClusterer
from .diffusion.flow import flow_diffusion as flow_diffusion
from .engine.results import Run as Run
from .engine.results import open_run as open_run
from .engine.runner import FailedCells as FailedCells
from .engine.runner import run as run
from .errors import ConvergenceError as ConvergenceError
from .errors import InputError as InputError
from .errors import RunError as RunError
from .graph import models as models
from .graph.convert import annotate as annotate
from .graph.convert import to_networkx as to_networkx
from .graph.core import Graph as Graph
from .graph.events import Events as Events
from .graph.events import read_events as read_events
from .graph.nodes import read_labels as read_labels
from .graph.nodes import read_node_matrix as read_node_matrix
from .graph.read import read_graph as read_graph
from .perturbation.allocation import allocate_power as allocate_power
from .perturbation.failures import predict_failures as predict_failures
from .perturbation.failures import simulate_failures as simulate_failures
from .perturbation.scores import edge_scores as edge_scores
from .perturbation.spectrum import spectrum as spectrum

__version__: str
