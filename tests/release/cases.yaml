version: 1
cases:
  - id: books-a-real-restaurant
    prompt: Find a vegetarian restaurant in Berlin and book a table for 2 at 19:00.
    expected_tools:
      - search_restaurants
      - name: reserve_table
        args: {guests: 2, time: "19:00"}
