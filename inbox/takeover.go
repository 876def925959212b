package inbox

// SignInOptions is what the pages for saved sign-ins need besides the vault.
type SignInOptions struct{}

func (s *Server) takeOverRoutes() {}
