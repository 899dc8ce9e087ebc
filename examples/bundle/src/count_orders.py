# Databricks notebook source
# MAGIC %md
# MAGIC # Count the orders
# MAGIC The rest of the job runs only if there are any.

# COMMAND ----------

from databricks.sdk.runtime import dbutils

from orders import read_orders

count = sum(1 for _ in read_orders(dbutils.widgets.get("folder")))
print(count, "orders")

# COMMAND ----------

dbutils.jobs.taskValues.set("orders", count)
