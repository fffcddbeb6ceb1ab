FROM lab/python:3.11
WORKDIR /app
COPY app.py test_app.py ./
CMD ["gunicorn", "--bind", "0.0.0.0:8000", "--access-logfile", "-", "app:app"]
