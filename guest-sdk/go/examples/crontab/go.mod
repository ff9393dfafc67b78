module example.com/crontab

go 1.24.0

require (
	github.com/robfig/cron/v3 v3.0.1
	pintle.dev/pintle v0.1.0
)

replace pintle.dev/pintle => ../../pintle
