# Targets: core (broker, learner, console, simulator), robot (adds the motors' SDKs),
# analysis (the queue and CPU workers) and gpu (adds torch).

FROM python:3.11.17-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_ROOT_USER_ACTION=ignore \
    PIP_CONSTRAINT=/opt/oculo/constraints.txt \
    PYTHONUNBUFFERED=1 \
    OCULO_HOME=/data \
    OCULO_HEALTH_FILE=/tmp/healthy
# A new volume takes its owner from the folder that it is first mounted on.
RUN useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin oculo \
    && install -d -o oculo -g oculo -m 750 /data /data/keys /data/keys/metrics /data/keys/redis \
        /keys/box /keys/grafana /keys/robot /keys/worker /models \
        /volumes/analysis /volumes/console /volumes/motor /volumes/onvif
COPY constraints.txt /opt/oculo/
# The service touches the file while it runs and reaches the broker. If it does not, its supervisor may have
# been stopped along with it, so that is woken.
HEALTHCHECK --interval=5s --timeout=5s --retries=3 --start-period=60s \
    CMD find /tmp/healthy -newermt '15 seconds ago' | grep -q . \
        || { kill -CONT $(cat /proc/1/task/1/children); exit 1; }
CMD ["oculo", "--help"]

FROM base AS lists
WORKDIR /lists
COPY pyproject.toml deploy/requirements.py ./
RUN python requirements.py >core.txt \
    && python requirements.py onvif dynamixel feetech pca9685 >robot.txt \
    && python requirements.py analysis >analysis.txt \
    && python requirements.py gpu >gpu.txt

FROM base AS built
RUN pip install hatchling
COPY . /source
RUN pip install --no-deps --no-build-isolation --prefix /built /source

FROM base AS core-packages
COPY --from=lists /lists/core.txt /opt/oculo/
RUN pip install -r /opt/oculo/core.txt

FROM core-packages AS robot-packages
COPY --from=lists /lists/robot.txt /opt/oculo/
RUN pip install -r /opt/oculo/robot.txt

FROM core-packages AS analysis-packages
COPY --from=lists /lists/analysis.txt /opt/oculo/
RUN pip install -r /opt/oculo/analysis.txt

FROM analysis-packages AS gpu
COPY --from=lists /lists/gpu.txt /opt/oculo/
RUN pip install -r /opt/oculo/gpu.txt
COPY --from=built /built /usr/local
USER oculo
WORKDIR /data

FROM analysis-packages AS analysis
COPY --from=built /built /usr/local
USER oculo
WORKDIR /data

FROM robot-packages AS robot
COPY --from=built /built /usr/local
USER oculo
WORKDIR /data

FROM core-packages AS core
COPY --from=built /built /usr/local
COPY deploy/first_run.py /opt/oculo/
USER oculo
WORKDIR /data
