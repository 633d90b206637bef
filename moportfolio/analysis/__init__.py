"""Questions about an instance, its front and the agent."""

# No module may share a public name, since importing it would then replace the function.
lazy from moportfolio.analysis.core import Core, core_index
lazy from moportfolio.analysis.correlation import Correlation
lazy from moportfolio.analysis.decision import Decision, decide
lazy from moportfolio.analysis.embedding import embeddings, tsne
lazy from moportfolio.analysis.explanation import Explanation, explain
lazy from moportfolio.analysis.hub_effect import Hubs, hubs
lazy from moportfolio.analysis.plots import plot_control, plot_embeddings, plot_hubs
lazy from moportfolio.analysis.priority_list import PriorityList, rank
lazy from moportfolio.analysis.representatives import shortlist

__all__ = [
    "Core",
    "Correlation",
    "Decision",
    "Explanation",
    "Hubs",
    "PriorityList",
    "core_index",
    "decide",
    "embeddings",
    "explain",
    "hubs",
    "plot_control",
    "plot_embeddings",
    "plot_hubs",
    "rank",
    "shortlist",
    "tsne",
]
