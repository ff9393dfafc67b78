CREATE ROLE reader LOGIN CONNECTION LIMIT 3;
CREATE ROLE "Report's ""owner""";
COMMENT ON ROLE reader IS 'reads; never writes';
GRANT "Report's ""owner""" TO app WITH ADMIN OPTION;
GRANT pg_monitor TO reader;
GRANT SET ON PARAMETER log_statement TO app;
ALTER ROLE app CREATEDB;
ALTER ROLE app SET work_mem = '12MB';
ALTER ROLE reader IN DATABASE app SET default_transaction_read_only = on;
ALTER ROLE app IN DATABASE app SET statement_timeout = '90s';

REVOKE CONNECT, TEMPORARY ON DATABASE app FROM PUBLIC;
GRANT CONNECT ON DATABASE app TO reader;
COMMENT ON DATABASE app IS 'The shop''s data,
\echo on two lines';
ALTER DATABASE app SET search_path = shop, "$user", public;
ALTER DATABASE app SET shop.motto = 'it''s :here \ `now`';

SET ROLE app;
CREATE SCHEMA shop;
ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO reader;
CREATE TABLE shop.orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, note text, photo oid);
INSERT INTO shop.orders (note, photo)
VALUES (U&'caf\00E9', lo_from_bytea(70000, '\x00ff')), (E'two\nlines\n\\.\n', NULL), ('CREATE ROLE app;', NULL);
CREATE FUNCTION shop.total() RETURNS bigint LANGUAGE sql BEGIN ATOMIC SELECT count(*) FROM shop.orders; END;
CREATE MATERIALIZED VIEW shop.notes AS SELECT note FROM shop.orders;
ALTER TABLE shop.orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY recent ON shop.orders TO reader USING (id > 1);
