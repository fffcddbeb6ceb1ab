from flask import Flask

web = Flask(__name__)
web.add_url_rule("/", "home", lambda: "hello from poetry")

if __name__ == "__main__":
    web.run(port=5050)
