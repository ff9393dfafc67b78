--
-- PostgreSQL database cluster dump
--

\restrict fzUt9KDpIRZ7fpZjJILiaAAkZGPoQk2CCGdHl1yDTJCcAHEJaF789ylrD2Rg5e1

SET default_transaction_read_only = off;

SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;

--
-- Roles
--

CREATE ROLE "Report's ""owner""";
ALTER ROLE "Report's ""owner""" WITH NOSUPERUSER INHERIT NOCREATEROLE NOCREATEDB NOLOGIN NOREPLICATION NOBYPASSRLS;
CREATE ROLE app;
ALTER ROLE app WITH NOSUPERUSER INHERIT NOCREATEROLE CREATEDB LOGIN NOREPLICATION NOBYPASSRLS;
CREATE ROLE postgres;
ALTER ROLE postgres WITH SUPERUSER INHERIT CREATEROLE CREATEDB LOGIN REPLICATION BYPASSRLS;
CREATE ROLE reader;
ALTER ROLE reader WITH NOSUPERUSER INHERIT NOCREATEROLE NOCREATEDB LOGIN NOREPLICATION NOBYPASSRLS CONNECTION LIMIT 3;
COMMENT ON ROLE reader IS 'reads; never writes';

--
-- User Configurations
--

--
-- User Config "app"
--

ALTER ROLE app SET work_mem TO '12MB';


--
-- Role memberships
--

GRANT "Report's ""owner""" TO app WITH ADMIN OPTION GRANTED BY postgres;
GRANT pg_monitor TO reader GRANTED BY postgres;


--
-- Role privileges on configuration parameters
--

GRANT SET ON PARAMETER log_statement TO app;


\unrestrict fzUt9KDpIRZ7fpZjJILiaAAkZGPoQk2CCGdHl1yDTJCcAHEJaF789ylrD2Rg5e1

--
-- PostgreSQL database cluster dump complete
--

