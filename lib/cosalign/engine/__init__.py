"""Running a job: parts, resumable stages and the output. Nothing here knows of language."""
