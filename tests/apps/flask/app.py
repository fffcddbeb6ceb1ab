from flask import Flask

app = Flask(__name__)


@app.get("/")
def home():
    return "hello from flask"


if __name__ == "__main__":
    app.run()
