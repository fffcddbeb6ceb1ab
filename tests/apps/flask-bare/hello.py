from flask import Flask

app = Flask(__name__)
app.add_url_rule("/", "home", lambda: "hello from flask-bare")
app.run(port=5050)
