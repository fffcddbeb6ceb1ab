FROM lab/busybox:1
COPY . /app/
ENTRYPOINT ["/app/entry.sh"]
