package sandbox

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// restrict closes, for this thread and its children, the ways out that namespaces leave open.
func restrict() error {
	// The supervisor's other threads are not restricted, and its descriptors lead outside.
	err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	if err = errors.Join(err, filterCalls()); err == nil && kernelGuardsSockets() {
		err = refuseOutsideSockets()
	}
	if err != nil {
		return fmt.Errorf("restrict the sandbox: %w", err)
	}
	return nil
}

// kernelGuardsSockets reports whether Landlock can keep a program from socket files that are served from outside.
func kernelGuardsSockets() bool {
	const firstVersion = 9
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && version >= firstVersion
}

func refuseOutsideSockets() error {
	// Any such ruleset also forbids moving files between folders, unless a rule allows that.
	handled := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX | unix.LANDLOCK_ACCESS_FS_REFER}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	root, err := unix.Open("/", unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	moving := unix.LandlockPathBeneathAttr{Allowed_access: unix.LANDLOCK_ACCESS_FS_REFER, Parent_fd: int32(root)} //nolint:gosec // a descriptor
	if _, _, errno = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&moving)), 0, 0, 0); errno == 0 {
		_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// refusedCall is a system call that fails: always, or if test holds between one of its arguments and value.
type refusedCall struct {
	number   uint32
	errno    unix.Errno
	test     uint16
	argument uint32
	value    uint32
}

var refusedCalls = []refusedCall{
	// In namespaces of its own, a program could rename what a mount keeps in place.
	{unix.SYS_UNSHARE, unix.EPERM, unix.BPF_JSET, 0, unix.CLONE_NEWUSER},
	{unix.SYS_CLONE, unix.EPERM, unix.BPF_JSET, 0, unix.CLONE_NEWUSER},
	// A filter cannot see what these two are asked. Their users fall back on older calls.
	{number: unix.SYS_CLONE3, errno: unix.ENOSYS},
	{number: unix.SYS_IO_URING_SETUP, errno: unix.ENOSYS},
	// The kernel's keychain, and the sockets to a virtual machine's host, belong to no namespace.
	{number: unix.SYS_KEYCTL, errno: unix.ENOSYS},
	{number: unix.SYS_ADD_KEY, errno: unix.ENOSYS},
	{number: unix.SYS_REQUEST_KEY, errno: unix.ENOSYS},
	{unix.SYS_SOCKET, unix.EAFNOSUPPORT, unix.BPF_JEQ, 0, unix.AF_VSOCK},
	{unix.SYS_IOCTL, unix.EPERM, unix.BPF_JEQ, 1, unix.TIOCSTI},
}

func filterCalls() error {
	const (
		numberAt, architectureAt, argumentsAt = 0, 4, 16 // in struct seccomp_data
		firstX32Call                          = 0x40000000
	)
	architecture, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return fmt.Errorf("there is no filter of system calls for %s", runtime.GOARCH)
	}
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, value uint32, ifSo, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jt: ifSo, Jf: ifNot}
	}
	fail := func(errno unix.Errno) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	// Calls have other numbers on other architectures.
	filter := []unix.SockFilter{load(architectureAt), jump(unix.BPF_JEQ, architecture, 0, 2), load(numberAt), jump(unix.BPF_JGE, firstX32Call, 0, 1), fail(unix.ENOSYS)}
	for _, call := range refusedCalls {
		if call.test == 0 {
			filter = append(filter, jump(unix.BPF_JEQ, call.number, 0, 1), fail(call.errno))
		} else {
			filter = append(filter, jump(unix.BPF_JEQ, call.number, 0, 4), load(argumentsAt+8*call.argument), jump(call.test, call.value, 0, 1), fail(call.errno), allow)
		}
	}
	filter = append(filter, allow)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]} //nolint:gosec // a few dozen
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
