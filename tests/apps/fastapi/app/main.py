from fastapi import FastAPI

from app.greeting import GREETING

api = FastAPI()


@api.get("/")
def home():
    return {"message": GREETING}
