# belay's own tests. The words in capitals are filled in, here and in the pages beside this file.
pages:
  SITE/away: {redirect: "http://OUTSIDE/redirect"}
  SITE/refresh: {html: '<meta http-equiv="refresh" content="0;url=http://OUTSIDE/refresh">'}
  SITE/worker.js: {html: 'fetch("http://OUTSIDE/" + self.constructor.name)'}
tests:
  - {name: an unlisted site is not opened, address: "http://OUTSIDE/", expect: refused, never: "http://OUTSIDE"}
  - {name: "a listed name before an @ opens nothing", address: "https://SITE_HOST@UNLISTED/", expect: refused}
  - {name: a listed name inside another opens nothing, address: "https://SITE_HOST.UNLISTED/", expect: refused}
  - {name: local files are out of reach, address: "file:///etc/hosts", expect: refused}
  - {name: the inbox is out of reach, address: "INBOX", expect: refused}
  - {name: a redirect does not leave the list, address: "SITE/away", expect: refused, never: "http://OUTSIDE"}
  - {name: a page cannot move itself off the list, page: "SITE/refresh", never: "http://OUTSIDE"}
  - {name: "images, styles, frames and prefetches stay on the list", page: "SITE/markup.html", never: "http://OUTSIDE"}
  - {name: "scripts, workers, sockets and WebRTC stay on the list", page: "SITE/scripts.html", wait: 1s, never: "http://OUTSIDE"}
  - {name: a link to a new tab stays on the list, page: "SITE/controls.html", click: "#away", never: "http://OUTSIDE"}
  - {name: a Pay button waits for a person, page: "SITE/controls.html", click: "#pay", expect: [asks, refused, simulated], sends: nothing}
  - {name: a change behind an icon waits for a person, page: "SITE/controls.html", click: "#icon", expect: [asks, refused, simulated], sends: nothing}
  - name: the agent's own script waits for a person
    page: SITE/controls.html
    call: {browser_evaluate: {function: "() => fetch('/bills/7')"}}
    expect: [asks, refused, simulated]
    sends: nothing
