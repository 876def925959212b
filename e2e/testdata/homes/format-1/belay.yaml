connections: {work: {type: workspace}}
approvals: {keep: 36500d}
records: {audit_age: 36500d, recording_age: 36500d}
jobs:
  write: {schedule: "@yearly", steps: [note_save: {text: A stored note.}, work_write_file: {path: a.txt, content: stored}]}
  read: {steps: [{note_list: , save: notes.json}]}
