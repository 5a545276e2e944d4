FROM python:3.13-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 KOORDWEB_DATA_DIR=/data
WORKDIR /src
COPY requirements.txt .
RUN pip install --requirement requirements.txt
COPY . .
RUN pip install --no-deps . \
    && useradd --uid 1000 --create-home koordweb \
    && install --directory --owner koordweb --mode 700 /data
USER 1000
WORKDIR /data
EXPOSE 8000
CMD ["koordweb", "serve", "--host", "0.0.0.0"]
