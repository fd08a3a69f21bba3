"""The search command. It imports its work itself, so that `--help` is instant."""

from typing import Any

from absl.flags import DEFINE_integer, DEFINE_multi_string

from s4jax.cli.command import Command, Flag


def _retrieve(given: Any) -> object:
    from s4jax.data.sources import open_data
    from s4jax.selftrain.retrieve import retrieve

    paths = given.query, *(given.exclude or ()), given.pool  # The slowest to open comes last.
    query, *exclude, pool = (open_data(path, unlabelled=True) for path in paths)
    options = {"exclude": exclude, "per_query": given.per_query, "cache": given.cache}
    return retrieve(given.config, query, pool, given.out, **options)


RETRIEVE = Command(
    "retrieve",
    "Find the pool images that are most like the labelled ones, less near-duplicates.",
    [
        Flag("query", "The images to search with: the labelled set.", required=True),
        Flag("pool", "The images to search. Any labels are not used.", required=True),
        Flag(
            "exclude",
            "Validation or test data, whose copies are never returned. May be repeated.",
            DEFINE_multi_string,
        ),
        Flag("out", "The records folder to make.", required=True),
        Flag(
            "per_query",
            "Images a query, up to 1,000; by default 14, or fewer in a small pool.",
            DEFINE_integer,
        ),
        Flag("cache", "A folder that keeps the embeddings for other searches."),
        Flag(
            "config",
            "The preset or file that names the backbone; objects_resnet50 by default.",
            default="objects_resnet50",
        ),
    ],
    _retrieve,
    settings=("train.backbone", "model.backbone", "model.depth", "model.width", "precision"),
)
