package config

// Policy is a user's own policy. Its lists hold tool names or patterns such as "work_*".
type Policy struct {
	Base   string   `yaml:"base" default:"standard" enum:"read-only,standard,autonomous" doc:"The built-in policy that holds for tools on no list."`
	Allow  []string `yaml:"allow" doc:"Tools that need no card, unless the action always asks."`
	Ask    []string `yaml:"ask" doc:"Tools that ask every time, even to read."`
	Refuse []string `yaml:"refuse" doc:"Tools that are refused."`
	Line   int      `yaml:"-"`
}

// Rule is a team rule in CEL.
type Rule struct {
	Name    string `yaml:"name" config:"required" doc:"The name that cards and refusals give."`
	When    string `yaml:"when" config:"required" doc:"A CEL condition on the action."`
	Then    string `yaml:"then" config:"required" enum:"block,advise,owner,lead" doc:"Block the call, advise the agent, or demand an owner's or a lead's approval."`
	Message string `yaml:"message" doc:"What the agent and the person are told."`
	Line    int    `yaml:"-"`
}
