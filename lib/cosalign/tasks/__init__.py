"""A folder for each job: typed settings in, a typed result out. Each runs and is tested without a JVM."""
