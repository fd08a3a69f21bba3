# From the top of the checkout:
#   docker build --file=launch/Dockerfile --build-arg=DEVICE=tpu --tag=IMAGE .
FROM python:3.14-slim

# cpu, cuda or tpu. JAX's packages bring the CUDA libraries; the node brings the driver.
ARG DEVICE=cpu

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY s4jax /source/s4jax
RUN case "$DEVICE" in \
      cpu) set -- "/source[gcs]" ;; \
      cuda) set -- "/source[gcs,cuda]" ;; \
      tpu) set -- "/source[gcs]" "jax[tpu]" ;; \
      *) echo "DEVICE is cpu, cuda or tpu, not $DEVICE" >&2; exit 2 ;; \
    esac \
    && pip install --no-cache-dir --constraint /source/constraints.txt "$@"

# GKE mounts the NVIDIA driver here.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PYTHONUNBUFFERED=1
ENTRYPOINT ["python", "-m", "s4jax"]
