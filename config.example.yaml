# toolrun's configuration. All of it is optional: flags and variables can do the same.
#
# toolrun reads the file named by --config, else by $TOOLRUN_CONFIG, else config.yaml in your config
# folder, where `toolrun init --config` puts a copy of this one. It never reads one from the current
# folder unasked.

# The profile to use when neither -p nor $TOOLRUN_PROFILE names one.
# profile: openai

# Any key of a profile may stand here, as a default for all of them.
max_turns: 25

profiles:
  openai:
    base_url: https://api.openai.com/v1 # the key comes from OPENAI_API_KEY
    model: gpt-5.6

  anthropic:
    base_url: https://api.anthropic.com # the key comes from ANTHROPIC_API_KEY
    model: claude-sonnet-5-6

  local:
    base_url: http://localhost:8080/v1 # llama-server; it needs no key
    model: local

  # This one shows every key.
  gateway:
    base_url: https://gateway.example.com/v1
    model: vendor/model-name
    api: chat # or responses, or messages

    # These go only to the base_url above, even if a flag names another.
    api_key_env: GATEWAY_KEY # the variable that holds the key, never the key itself
    # api_key_command: gcloud auth print-access-token # or this, which runs again after a 401
    headers:
      X-Team: ${TEAM:-platform} # filled in from the environment
    extra_body: # merged into every request
      seed: 7
    # Features to leave to the endpoint. toolrun stands in for any others.
    native: [strict] # also: namespaces, tool_search, custom_tools, allowed_tools, input_examples, cache_control
    # With `text`, tools are described in the system prompt, for an endpoint with no tool support.
    # tool_calls: text

    # Per million tokens. They replace a cost that the server reports.
    prices: {input: 1.0, cached: 0.1, output: 4.0}

    system: Answer briefly.
    # tools: [~/tools.d] # relative paths start at this file; default: ./tools.d
    idle_timeout: 600 # seconds of silence before a request is given up
    retries: 3
    sandbox: false # true also confines the handlers that have no allow
    # max_cost: 2.5 # dollars for one command
    # token_budget: 1000000
    # context_window: 32000 # default: 200000, or the model's own window
    compact: true # false never clears or summarises a conversation
    save: true # false keeps no sessions

    # These are sent only if you set them.
    # max_tokens: 8000
    # temperature: 0.2
    # reasoning_effort: low
