package wrapper

import "os"

// become waits for the program and exits as it did, since Windows cannot replace a process.
func become(argv, environ []string) error {
	files := []*os.File{os.Stdin, os.Stdout, os.Stderr}
	process, err := os.StartProcess(argv[0], argv, &os.ProcAttr{Env: environ, Files: files})
	if err != nil {
		return err
	}
	state, err := process.Wait()
	if err != nil {
		return err
	}
	os.Exit(state.ExitCode())
	return nil
}
