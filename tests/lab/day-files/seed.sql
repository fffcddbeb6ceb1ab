insert into customers (name) select 'customer ' || n from generate_series(1, 50) n;
insert into orders (customer, price, quantity)
select n % 50 + 1, n * 10, n % 4 + 1 from generate_series(1, 2000) n;
