# From the repository's root: docker build --file docker/Dockerfile --tag chartgate .
FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/chartgate \
    && /opt/chartgate/bin/pip install --no-cache-dir --constraint constraints.txt '.[postgres]'

FROM python:3.15-slim
# The sandbox needs libseccomp, and no capability.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libseccomp2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin chartgate \
    && install --directory --owner chartgate --group chartgate --mode 700 /var/lib/chartgate
COPY --from=build /opt/chartgate /opt/chartgate
ENV PATH=/opt/chartgate/bin:$PATH CHARTGATE_HOME=/var/lib/chartgate
USER 10001:10001
EXPOSE 8000 2575
ENTRYPOINT ["chartgate"]
CMD ["serve"]
