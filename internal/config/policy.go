package config

// Policy is a user's own policy. Its lists hold tool names or patterns such as "work_*".
type Policy struct {
	Base   string   `yaml:"base"`
	Allow  []string `yaml:"allow"`
	Ask    []string `yaml:"ask"`
	Refuse []string `yaml:"refuse"`
	Line   int      `yaml:"-"`
}

// Rule is a team rule in CEL.
type Rule struct {
	Name    string `yaml:"name"`
	When    string `yaml:"when"`
	Then    string `yaml:"then"`
	Message string `yaml:"message"`
	Line    int    `yaml:"-"`
}
