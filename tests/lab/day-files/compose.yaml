services:
  api:
    build: .
    environment:
      DATABASE_URL: postgresql://app:FAKEday7Qx2pw@db/app
      REDIS_URL: redis://cache
    depends_on:
      db: {condition: service_healthy}
      cache: {condition: service_started}
    healthcheck: {test: curl -fs localhost:8000/health, interval: 1s, retries: 60}
  db:
    image: lab/postgres:15
    environment: {POSTGRES_USER: app, POSTGRES_PASSWORD: FAKEday7Qx2pw}
    volumes: ["pgdata:/var/lib/postgresql/data"]
    healthcheck: {test: pg_isready -h localhost -U app, interval: 1s, retries: 60}
  cache:
    image: lab/redis:7
    volumes: ["cachedata:/data"]

volumes:
  pgdata:
  cachedata:
