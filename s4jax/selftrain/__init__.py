"""The jobs: the only place where a model meets a miner."""
