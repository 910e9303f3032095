package summarizer

import (
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/summarizer/risk"
)

func coversResource(n config.Noise, layer, typ, address string) bool {
	return (risk.MatchAny(n.Resources, typ) || risk.MatchAny(n.Resources, address)) &&
		(len(n.Layers) == 0 || risk.MatchAny(n.Layers, layer))
}

func coversAttribute(n config.Noise, attribute string) bool {
	return len(n.Attributes) == 0 || risk.MatchAttribute(n.Attributes, attribute)
}
