# Takes content out of what goes to the backend: spanscore's, ADK's and OpenInference's. The archive keeps it.
# Reasons and error messages go too, since they may quote the run.
processors:
  transform/content:
    trace_statements:
      - context: span
        statements:
          - delete_matching_keys(span.attributes, "^spanscore[.](record|.*[.]reason)$")
          - delete_matching_keys(span.attributes, "^(gcp[.]vertex[.]agent[.](llm_request|llm_response|tool_call_args|tool_response|data)$)")
          - delete_matching_keys(span.attributes, "^(gen_ai[.](input[.]messages|output[.]messages|system_instructions|tool[.]call[.](arguments|result))$)")
          - delete_matching_keys(span.attributes, "^((input|output)[.]value$|tool[.]parameters$|(retrieval|embedding|reranker)[.].*(content|text|query|metadata)$)")
          - delete_matching_keys(span.attributes, "^(llm[.]((input|output)_messages|prompts|prompt_template|choices|invocation_parameters|function_call))")
          - delete_matching_keys(span.attributes, "^(gen_ai[.](retrieval[.]|output$|tool[.]args$|event[.]content$|prompt$|completion$|(prompt|completion)[.][0-9]))")
          - delete_matching_keys(span.attributes, "^(traceloop[.]entity[.](input|output)$|langfuse[.].*[.](input|output|status_message)$|error[.]message$)")
          - delete_matching_keys(span.attributes, "^(exception[.](message|stacktrace)$)")
          - set(span.status.message, "")
      - context: spanevent
        statements:
          - delete_matching_keys(spanevent.attributes, "^exception[.](message|stacktrace)$")
          - delete_matching_keys(spanevent.attributes, ".") where IsMatch(spanevent.name, "^gen_ai[.]")
    log_statements:
      - delete_matching_keys(log.attributes, "^gen_ai[.](evaluation[.]explanation|input[.]messages|output[.]messages|system_instructions)$")
      - delete_matching_keys(log.attributes, "^exception[.](message|stacktrace)$")
      - set(log.body, "") where IsMatch(log.event_name, "^gen_ai[.]")
