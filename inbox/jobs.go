package inbox

// JobOptions is what the pages for jobs need.
type JobOptions struct{}

func (s *Server) jobRoutes() {}
