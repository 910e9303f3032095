package risk

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/diff"
)

const (
	allPorts = "all"
	icmp     = "ICMP"
	// maxPorts is how many ports a reason names. The lowest come first, since SSH and its like are among them.
	maxPorts = 6
)

// portsOf reads the ports of the innermost firewall rule among some objects, as AWS, Azure and GCP write them.
func portsOf(within []diff.Value) []string {
	for _, rule := range slices.Backward(within) {
		if ports := rulePorts(rule); len(ports) > 0 {
			return ports
		}
	}
	return nil
}

func rulePorts(rule diff.Value) []string {
	protocol := strings.ToLower(strings.Join(texts(rule, "protocol", "ip_protocol"), ""))
	switch span := slices.Compact(texts(rule, "from_port", "to_port")); {
	case protocol == "-1" || protocol == "all":
		return []string{allPorts}
	case strings.HasPrefix(protocol, "icmp") || protocol == "1" || protocol == "58":
		return []string{icmp}
	case len(span) > 0:
		return []string{strings.Join(span, "-")}
	}
	ports := texts(rule, "destination_port_range", "destination_port_ranges", "ports")
	if allow := rule.Get("allow"); !allow.Secret {
		for _, item := range allow.Items {
			if own := rulePorts(item); len(own) > 0 || !item.Get("ports").IsEmpty() {
				ports = append(ports, own...)
			} else if !item.Any(diff.IsSecret) {
				ports = append(ports, allPorts)
			}
		}
	}
	return ports
}

// texts lists the scalars in some attributes of an object, or none if any of them is secret.
func texts(object diff.Value, names ...string) []string {
	var all []string
	for _, name := range names {
		v := object.Get(name)
		if object.Secret || v.Any(diff.IsSecret) {
			return nil
		}
		for _, scalar := range append([]diff.Value{v}, v.Items...) {
			if scalar.Text != "" {
				all = append(all, diff.Clip(scalar.Text, 20))
			}
		}
	}
	return all
}

// onPorts is the end of a reason, such as " on ports 22 and 443".
func onPorts(ports []string) string {
	slices.SortFunc(ports, func(a, b string) int {
		startA, _, _ := strings.Cut(a, "-")
		startB, _, _ := strings.Cut(b, "-")
		return cmp.Or(len(startA)-len(startB), strings.Compare(a, b))
	})
	ports = slices.Compact(ports)
	isAll := func(port string) bool { return port == allPorts || port == "*" || port == "0-65535" }
	switch {
	case len(ports) == 0:
		return ""
	case slices.ContainsFunc(ports, isAll):
		return " on all ports"
	case len(ports) == 1 && ports[0] == icmp:
		return " for ICMP"
	case len(ports) == 1 && !strings.Contains(ports[0], "-"):
		return " on port " + ports[0]
	case len(ports) > maxPorts:
		ports = append(ports[:maxPorts:maxPorts], english.Number(len(ports)-maxPorts)+" more")
	}
	return " on ports " + english.List(ports)
}
