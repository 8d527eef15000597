"""HTTP code shared by the API and the console: routing, bodies, problem details, forms and filters."""
