create table customers (id serial primary key, name text not null);
create table orders (
    id serial primary key,
    customer integer not null references customers on delete cascade,
    price integer not null,
    quantity integer not null
);
