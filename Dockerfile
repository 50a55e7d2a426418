FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/drapnet/bin:$PATH
WORKDIR /src
RUN python -m venv /opt/drapnet

# Left empty, torch comes from PyPI, with CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt ./
RUN pip install --constraint constraints.txt --no-deps ${TORCH_INDEX:+--index-url $TORCH_INDEX} torch torchvision

# The libraries come before our code, so that a change to the code keeps their layer.
COPY pyproject.toml ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt
RUN pip install --constraint constraints.txt --requirement requirements.txt

COPY . .
RUN pip install --no-deps .


FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home drapnet \
    && install --directory --owner drapnet --mode 700 /data \
    && install --directory --owner drapnet --mode 755 /secrets \
    && find / -xdev -type f -perm /6000 -exec chmod a-s {} +
COPY --from=build /opt/drapnet /opt/drapnet
ENV PATH=/opt/drapnet/bin:$PATH PYTHONUNBUFFERED=1 DRAPNET_DATA_DIR=/data
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["drapnet", "serve", "--host", "0.0.0.0", "--port", "8000"]
