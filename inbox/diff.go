package inbox

import (
	"fmt"
	"strings"
)

type diffLine struct{ Class, Text string }

// diffLines lays out a unified diff for someone who has never read one.
func diffLines(diff string) (lines []diffLine) {
	// A removed line can look like the head of the next file, so the hunk's own count of old lines decides.
	inHunk, oldLines := false, 0
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(line, "\n")
		class := ""
		switch {
		case strings.HasPrefix(line, "@@"):
			class, inHunk = "hunk", true
			if line, oldLines = readHunkHead(line); line == "" {
				continue
			}
		case oldLines <= 0 && strings.HasPrefix(line, "--- "):
			class, line, inHunk = "file", line[len("--- "):], false
		case !inHunk && strings.HasPrefix(line, "+++ ") && len(lines) > 0:
			lines[len(lines)-1].Text = fileInWords(lines[len(lines)-1].Text, line[len("+++ "):])
			continue
		case !inHunk || strings.HasPrefix(line, "diff "):
			class, inHunk, oldLines = "hunk", false, 0
		case strings.HasPrefix(line, `\`):
			class, line = "hunk", "(no line break at the end)"
		case strings.HasPrefix(line, "+"):
			class = "added"
		case strings.HasPrefix(line, "-"):
			class, oldLines = "removed", oldLines-1
		default:
			oldLines--
		}
		lines = append(lines, diffLine{class, line})
	}
	return lines
}

func fileInWords(before, after string) string {
	if before == after {
		return before
	}
	return before + " → " + after
}

// readHunkHead gives no words for a hunk at the start of its file.
func readHunkHead(head string) (words string, oldLines int) {
	var start int
	oldLines = 1
	_, old, _ := strings.Cut(head, " -")
	_, _ = fmt.Sscanf(old, "%d,%d", &start, &oldLines) // a count of one is left out
	_, now, _ := strings.Cut(head, " +")
	if _, err := fmt.Sscanf(now, "%d", &start); err != nil {
		return head, oldLines
	} else if start <= 1 {
		return "", oldLines
	}
	return fmt.Sprintf("From line %d:", start), oldLines
}
