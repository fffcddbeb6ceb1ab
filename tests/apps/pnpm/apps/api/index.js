const express = require("express");

const app = express();
app.get("/", (request, response) => response.send(require("greeting")));
app.listen(5050);
