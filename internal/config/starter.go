package config

// Starter is the belay.yaml that "belay init" writes. It allows no site.
const Starter = `# belay's settings. A change that widens access waits until an owner accepts it: run "belay apply".
# This file holds no secret, and belay never rewrites it. "belay schema" describes every key.

listen: 127.0.0.1:7417    # the inbox
workspace: ~/belay        # uploads come from here, downloads go here
policy: standard          # or read-only, autonomous
unattended: deny          # or park, allow: what a run does when nobody can answer

# The sites that the browser may open. Any other raises a card, from which you can add it.
# "belay check URL" says which rule decides.
sites:
  # - vendor.example
  # - "*.wiki.example"
  # - localhost:3000
  # - site: bank.example
  #   assets: [cdn.bank.example]    # may serve this site's images, scripts, styles, fonts and downloads
  #   reads: [POST /reports/run]    # requests that only read
  #   safe: [From date, To date]    # controls that need no card

# What a program under "belay run" may do by itself. "belay setup" prints what each agent needs.
# programs:
#   hosts: [api.models.example]
#   write: [~/.agent]

# Accounts at outside services.
# connections:
#   work: {type: workspace}

# Named settings for runs. A key left out is taken from the top level.
# rooms:
#   payables:
#     sites: [vendor.example]
#     connections: [work]
`
