"""What a worker process does for evals: it joins the runs that wait, and fires schedules."""
