# From the repository's root:  docker build -f deploy/Dockerfile -t graphpert:0.1.0 .
FROM python:3.11.11-slim-bookworm

COPY pyproject.toml README.md constraints.txt /src/
COPY graphpert /src/graphpert
RUN pip install --no-cache-dir -c /src/constraints.txt "/src[formats,s3]" \
    && useradd --uid 1000 --create-home graphpert \
    && install -d -o graphpert /data

ENV NUMBA_CACHE_DIR=/home/graphpert/kernels MPLCONFIGDIR=/home/graphpert/matplotlib
USER 1000
WORKDIR /data

# Compile the kernels now. The cache stays writable by any user id, for processors of other types.
COPY deploy/warm-kernels.sh /src/
RUN sh /src/warm-kernels.sh && chmod -R a+rwX /home/graphpert

CMD ["graphpert", "--help"]
