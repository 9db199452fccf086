site_name: Trimtab
site_dir: build/site
strict: true
use_directory_urls: false # So that the site opens from the disk too.
theme:
  name: mkdocs
  color_mode: auto
  highlightjs: false # It would come from another host.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Jobs:
      - jobs/spread.md
      - jobs/cut-the-bill.md
      - jobs/drain-a-pool.md
      - jobs/switch.md
      - jobs/why.md
      - jobs/install.md
      - jobs/upgrade.md
  - Reference:
      - reference/commands.md
      - reference/policy.md
      - reference/goals.md
      - reference/protections.md
      - reference/execution.md
      - reference/operator.md
      - reference/drain.md
      - reference/use.md
      - reference/quotas.md
      - reference/devices.md
      - reference/autoscalers.md
      - reference/descheduler.md
      - reference/place.md
      - reference/doctor.md
      - reference/permissions.md
      - reference/dumps.md
      - reference/output.md
      - reference/python.md
      - reference/performance.md
  - Internals:
      - internals/architecture.md
      - internals/planning.md
      - internals/running.md
      - internals/new-goal.md
      - internals/development.md
      - internals/trials.md
