package config

// Scheduling holds the top-level keys that concern jobs.
type Scheduling struct {
	Jobs map[string]Job `yaml:"jobs"`
}

// Job is work that belay starts by itself.
type Job struct {
	Schedule   string `yaml:"schedule"`
	Timezone   string `yaml:"timezone"`
	Room       string `yaml:"room"`
	Unattended string `yaml:"unattended"`
	Line       int    `yaml:"-"`
}
