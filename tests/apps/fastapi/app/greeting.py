GREETING = "hello from fastapi"
