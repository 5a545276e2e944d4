FROM python:3.13-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY requirements.txt .
RUN pip install --requirement requirements.txt
COPY . .
RUN pip install --no-deps . \
    && useradd --uid 1000 --user-group --create-home koordweb \
    && install --directory --owner koordweb --group koordweb --mode 700 /data
# A container's standard output is its log, which is no place for a sign-in link.
ENV KOORDWEB_DATA_DIR=/data KOORDWEB_HOST=0.0.0.0 KOORDWEB_PRINT_LINK=false
USER 1000:1000
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s CMD ["koordweb", "health"]
CMD ["koordweb", "serve"]
