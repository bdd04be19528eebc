site_name: Oculo
theme:
  font: false # Or each reader's browser would fetch fonts from a third party.
  features: [navigation.sections, content.code.copy]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [shared, services]
          options:
            filters: ["!^_", "!^model_config$"]
            inherited_members: true
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - Cameras: [aiming.md, hardware.md, following.md, detectors.md, console.md, learning.md, recording.md]
  - Other programs: [frigate.md, home-assistant.md, onvif.md, http-api.md, python.md]
  - Gaze: [tutorial.md, console-studies.md, gaze-files.md, trackers.md, design-table.md, data-quality.md, analysis.md, verdict.md, areas.md, srn.md, jobs.md]
  - Running it: [settings.md, deployment.md, backup.md, security.md, monitoring.md]
  - Reference: [glossary.md, api.md, protocol.md, drivers.md, performance.md, architecture.md]
