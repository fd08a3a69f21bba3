"""Making a model ready to mine: with a selective net, if its config's miner asks for one."""

from etils import epath

from s4jax import hosts
from s4jax.config import Config
from s4jax.data.dataset import Dataset
from s4jax.models import model as models
from s4jax.models.model import Model
from s4jax.training import inputs
from s4jax.training.selective import fit_selector
from s4jax.training.workdir import leased


def with_selector(
    config: Config, teacher: Model, labelled: Dataset, val: Dataset | None, folder: epath.PathLike
) -> Model:
    """Saves the teacher with its net in `folder`, unless this job has done so before."""
    if not config.mining.needs_selector:
        return teacher

    def fit() -> None:
        if not models.exists(folder) or models.read_card(folder).selector != config.selector:
            fit_selector(config, teacher, inputs.without(labelled, val), val).save(folder)

    with leased(epath.Path(folder).parent):
        hosts.once(fit)
        return models.load(folder)
