package birds

func Fly() int {
	return 1
}
