package inbox

// ConnectionOptions is what the pages for connections need.
type ConnectionOptions struct{}

func (s *Server) connectionRoutes() {}
