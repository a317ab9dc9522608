"""Reading and answering the requests in a task's annotations."""
