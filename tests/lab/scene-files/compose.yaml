name: shop

services:
  web:
    image: nginx:1.27-alpine
    restart: unless-stopped
    ports: ["8080:80"]
    depends_on: [api]

  api:
    image: ghcr.io/acme/shop-api:2.4.1
    restart: unless-stopped
    ports: ["3000:3000"]
    mem_limit: 512m
    environment:
      NODE_ENV: production
      DATABASE_URL: postgres://shop:FAKEpw-db-123@db:5432/shop
      REDIS_URL: redis://cache:6379
      JWT_SECRET: FAKEjwt-8f3a1c9e7b2d
      STRIPE_API_KEY: FAKEstripe-51Hx9
    volumes: ["uploads:/app/uploads"]
    healthcheck:
      test: [CMD, "true"]
      interval: 5s
    depends_on:
      db:
        condition: service_healthy
      cache:
        condition: service_started

  # Crashes for want of BROKER_URL.
  worker:
    image: ghcr.io/acme/shop-worker:2.4.1
    restart: always
    environment:
      DATABASE_URL: postgres://shop:FAKEpw-db-123@db:5432/shop
      QUEUE: orders

  db:
    image: postgres:16-alpine
    ports: ["127.0.0.1:5432:5432"]
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: FAKEpw-db-123
      POSTGRES_DB: shop
    volumes: ["pgdata:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD-SHELL, echo accepting connections]
      interval: 5s

  cache:
    image: redis:7-alpine

volumes:
  pgdata:
  uploads:
