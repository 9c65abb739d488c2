# The defaults. Copy this file to your project and keep only what you change; see docs/reference/configuration.md.
server:
  host: 127.0.0.1 # any other address needs a key; see docs/reference/operations-security.md
  port: 7463
  allowed_hosts: []
  trusted_proxies: []
log:
  level: info
runs:
  concurrency: 2
  max_queued: 1000
limits:
  upload_bytes: 1073741824
  row_bytes: 4194304
  json_bytes: 16777216
  nesting: 64
  requests_per_minute: 30000
  wrong_keys_per_minute: 300
calls:
  retry: { attempts: 12, initial_seconds: 0.5, max_seconds: 30, max_retry_after_seconds: 300 }
  repairs: 2
  cache_mb: 1000
  tracing: false
trackers: # beside metrics.jsonl; see docs/guides/training.md
  # - { type: tensorboard }
  # - { type: mlflow, base_url: "http://127.0.0.1:5000" }
providers: # `local` is built in. Keys come from the environment or .env
  # router: { type: openai, base_url: "https://openrouter.ai/api/v1", api_key_env: OPENROUTER_API_KEY }
  # claude: { type: anthropic, limits: { requests_per_minute: 50 } }
  # cluster: { type: tinker, base_url: "http://gpu-box:8000" }
models:
  # judge: { provider: router, model: some/model, temperature: 0.3, price: { input: 0.5, output: 2 } }
  # support: { model: e001-final, system_prompt: Name the team for this ticket. }
  # smol: { model: HuggingFaceTB/SmolLM2-135M-Instruct }
  # mine: { model: ./models/mine }
